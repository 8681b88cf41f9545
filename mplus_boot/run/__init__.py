"""Which fits are due, where they run and where they are kept.

A series is a numbered list of samples, such as the resamples. A fit's stage is the effort of its
search, from 0 up, and to escalate a fit is to make it again at the next stage. A task is a few
fits of one model that a worker makes together. A run has two phases: it fits the original data,
and then the series.
"""
