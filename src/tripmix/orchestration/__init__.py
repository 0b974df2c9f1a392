"""How tripmix uses Prefect: which server records a run, and how tasks and flows are declared."""
