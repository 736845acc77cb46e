"""Times launchers against their peers on a GPU. Importing this package does not import torch."""
