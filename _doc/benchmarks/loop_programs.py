"""Six programs with loops, written as Numba's users would write them."""

import numpy as np

PROGRAMS = {}


def program(make_args, size, tenfold):
    """`tenfold` is the size at which there is ten times the work of `size`."""

    def register(function):
        PROGRAMS[function.__name__] = function, make_args, size, tenfold
        return function

    return register


@program(lambda rng, n: (rng.standard_normal(n), rng.standard_normal(n)), 300, 949)
def time_warping(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost[i, j] = abs(a[i - 1] - b[j - 1]) + min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
    return cost[-1, -1]


def triangular_system(rng, n):
    return np.tril(rng.random((n, n))) + n * np.eye(n), rng.random(n)


@program(triangular_system, 1000, 3162)
def triangular_solve(lower, b):
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


@program(lambda rng, n: (rng.random((n, n)),), 101, 315)
def gauss_seidel(u):
    u = u.copy()
    for _ in range(10):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.25 * (u[i + 1, j] + u[i - 1, j] + u[i, j + 1] + u[i, j - 1])
    return u


@program(lambda rng, n: (rng.standard_normal((n, 2)).cumsum(0),), 10_000, 100_000)
def kalman_filter(positions):
    move, see = np.eye(4) + np.eye(4, k=2), np.eye(2, 4)
    state, spread = np.zeros(4), np.eye(4)
    out = np.zeros((len(positions), 4))
    for t in range(len(positions)):
        state, spread = move @ state, move @ spread @ move.T + 0.01 * np.eye(4)
        gain = spread @ see.T @ np.linalg.inv(see @ spread @ see.T + 0.5 * np.eye(2))
        state = state + gain @ (positions[t] - see @ state)
        spread = spread - gain @ see @ spread
        out[t] = state
    return out


@program(lambda rng, n: (rng.random((200, 200)), n), 100, 1000)
def heat_equation(u, steps):
    u, new = u.copy(), u.copy()
    for _ in range(steps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                around = u[i + 1, j] + u[i - 1, j] + u[i, j + 1] + u[i, j - 1]
                new[i, j] = u[i, j] + 0.1 * (around - 4 * u[i, j])
        u, new = new, u
    return u


@program(lambda _, n: (np.linspace(-2, 0.6, n), np.linspace(-1.2, 1.2, n)), 300, 949)
def mandelbrot(xs, ys):
    out = np.zeros((len(ys), len(xs)), np.int32)
    for row in range(len(ys)):
        for column in range(len(xs)):
            c, z, count = xs[column] + 1j * ys[row], 0j, 0
            while count < 60 and z.real * z.real + z.imag * z.imag <= 4:
                z, count = z * z + c, count + 1
            out[row, column] = count
    return out
