# Thin mains over the libraries.
