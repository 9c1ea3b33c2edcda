"""One module for each part of the console. A GET gives a page; an action says what comes next."""
