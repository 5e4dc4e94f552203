"""From a table to an explained clustering, and on to the next table."""
