"""Settings: tripmix.toml, overridden by TRIPMIX_SECTION__KEY variables."""
