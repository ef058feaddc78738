"""Where a source's deliveries come from. Folders, object stores and databases differ only here.

A connector is of one of two kinds:

- A folder, local or remote, *lists* the files that have landed (`folders.list_files`). Listing
  is cheap, so sensors and `status` do it too. The ledger decides which files are pending, and
  only those are fetched.
- An origin that has no files, such as a database, is *extracted* during a load: what it has new
  is written to a Parquet work file (`extracts.extract`).

Either way the screens get a `Delivery` with a local path, which `formats.files` reads as chunks.
"""
