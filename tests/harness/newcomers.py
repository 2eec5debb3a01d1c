"""What the tests of admission share."""

SO_TIMESTAMPNS = 35
PATIENT = "adtls-max-wait: 20"


def is_served(client):
    try:
        client.shake_hands()
        return client.works()
    except ConnectionError:
        return False


def spread(count):
    return [f"127.{10 + n // 250}.{n % 250}.1" for n in range(count)]
