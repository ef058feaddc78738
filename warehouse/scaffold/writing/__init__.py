"""Write a proposal as the code of a project, and as an account of the guesses."""
