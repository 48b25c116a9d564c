"""DataHub's command line, without its look-up of the newest release."""

import datahub.upgrade.upgrade
from datahub.entrypoints import main


async def nothing(*arguments, **more):
    return None


datahub.upgrade.upgrade._retrieve_version_stats = nothing  # noqa: SLF001
main()
