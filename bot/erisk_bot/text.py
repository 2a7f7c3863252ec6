"""Names and writings made fit to show."""


def inert(name: str) -> str:
    """Spreadsheets run a cell that begins like a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
