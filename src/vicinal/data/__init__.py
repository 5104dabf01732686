"""From files to tensors: readers, column encoders and splits."""
