"""One module of checks for each chapter, named after it."""
