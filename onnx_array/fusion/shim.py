def take_exception(message: str) -> None:
    return None
