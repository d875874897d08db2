"""The native core as the oracle of the portable one."""
