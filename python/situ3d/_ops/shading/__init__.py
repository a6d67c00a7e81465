"""From fragments to a picture."""
