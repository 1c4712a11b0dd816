"""Random views of images and embeddings, computed on the device."""
