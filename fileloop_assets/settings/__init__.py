"""The settings: what they are, and how fileloop.yaml is read into them."""
