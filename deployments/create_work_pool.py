"""Creates the work pool. `prefect work-pool create` would make the server call GitHub.

Export PREFECT_API_URL first. A server of tripmix also needs its credentials, here and for the
`prefect deploy` and `prefect worker start` commands:

    export PREFECT_API_AUTH_STRING="$(tripmix dashboard --print-credentials)"
"""

import sys

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.workers.process import ProcessWorker

template = ProcessWorker.get_default_base_job_template()
try:
    with get_client(sync_client=True) as client:
        pool = WorkPoolCreate(name="tripmix", type="process", base_job_template=template)
        client.create_work_pool(pool, overwrite=True)
except httpx.HTTPError as error:
    reason = getattr(error, "response", error)
    sys.exit(f"Error: {reason}. Check PREFECT_API_URL and PREFECT_API_AUTH_STRING.")
