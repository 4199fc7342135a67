"""The formats of the log and of snapshots. Bytes in, bytes out: no file is opened here."""
