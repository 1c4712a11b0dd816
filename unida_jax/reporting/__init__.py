"""Tables and the HTML page."""
