"""Settings for Sphinx, which builds the manual as a site. CONTRIBUTING.md has the command."""

project = html_title = "star-warehouse"
root_doc = "contents"
extensions = ["myst_parser"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
suppress_warnings = ["misc.highlighting_failure"]  # Pygments has no lexer for CSV.
