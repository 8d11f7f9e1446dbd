"""The tables and figures of the DSGNN and TGCL papers, as plans over ordinary jobs."""
