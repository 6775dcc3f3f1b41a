"""What the tests share: the paths that a function can run on, sample models, and checks of memory."""
