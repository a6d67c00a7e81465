"""Reading and writing meshes, images and flow."""
