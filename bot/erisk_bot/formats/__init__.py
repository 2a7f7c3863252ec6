"""Files, tables, values and dates as people save them, and text made fit to show."""
