"""TAST and its three simpler variants: the corpus, the sampler and the estimates."""
