"""The steward's page: look into the errors in a browser, and decide about them."""
