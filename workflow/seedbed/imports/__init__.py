"""Reading other people's files, with a reader per format. No torch."""
