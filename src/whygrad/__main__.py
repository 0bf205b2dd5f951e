"""`python -m whygrad`, which is the same as the `whygrad` command."""

from whygrad.running.command import main

if __name__ == "__main__":
    main()
