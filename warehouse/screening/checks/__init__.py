"""Run one Pandera check, and tie each of its verdicts to the record that it is about."""
