"""Turns off the libraries' calls home. They read these variables when they are imported."""

import os

SILENT = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def opt_out() -> None:
    for name, value in SILENT.items():
        os.environ.setdefault(name, value)
