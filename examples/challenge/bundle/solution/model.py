def has_fever(temperature):
    return temperature >= 38
