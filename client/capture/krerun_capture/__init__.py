"""Runs a publisher's function under the recorder, for `krerun capture`, which embeds these files."""
