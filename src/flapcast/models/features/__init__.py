"""What a link's readings and flaps say as of a cut-off: the input of risk and diagnosis."""
