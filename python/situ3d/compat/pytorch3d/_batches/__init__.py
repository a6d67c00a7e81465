"""What meshes and textures are both made of: ragged batches of rows, and their faces."""
