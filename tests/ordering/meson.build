# Random programs against a model of the memory model.
