"""Cases, references and benchmarks that several specs share. Fingerprints follow them."""
