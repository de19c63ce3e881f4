"""The command line, reports and batch runs."""
