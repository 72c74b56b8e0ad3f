# Programs of earlier releases keep working.
