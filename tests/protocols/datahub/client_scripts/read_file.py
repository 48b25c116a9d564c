"""Reads a metadata file as DataHub's file source does, and prints how many proposals are valid."""

import pathlib
import sys

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.source.file import read_metadata_file

found = list(read_metadata_file(pathlib.Path(sys.argv[1])))
print(sum(isinstance(each, MetadataChangeProposalWrapper) and each.validate() for each in found))
