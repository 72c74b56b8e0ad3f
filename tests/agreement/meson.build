# Collective calls end alike on all ranks, whatever fails on one.
