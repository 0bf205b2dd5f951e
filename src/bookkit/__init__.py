"""What builds the book. Readers never import it, and it is not in the wheel."""
