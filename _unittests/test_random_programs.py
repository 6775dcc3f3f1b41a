import pytest
from random_programs import check_program


@pytest.mark.parametrize("seed", range(120))
def test_every_path_gives_numpys_answers(seed):
    check_program(seed)
