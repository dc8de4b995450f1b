"""One module a file format, each with write(graph) -> text and, if it loads, read(text)."""
