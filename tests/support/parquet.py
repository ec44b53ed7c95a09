"""Damage to a Parquet file."""


def negate_offset(content):
    """The footer then says that the first page starts at byte -4, not 4. Arrow aborts its process at that."""
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    return content[:footer] + content[footer:].replace(b"\x26\x08", b"\x26\x07")
