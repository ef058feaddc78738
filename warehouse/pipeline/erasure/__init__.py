"""Erase a person from everything that the warehouse keeps, and from what arrives later.

The star is derived from the record log, so that is where erasure happens. There the person's key
is replaced by a *stand-in*, a value that means nothing but still joins, and their other values
become NULL. A batch works with the stand-ins, and readers see NULL in their place.

The member's versions can no longer be derived, so they are kept as they are, with no `_record`.
"""
