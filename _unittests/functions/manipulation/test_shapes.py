from support.tables import moves_alike, raises_alike

test_values = moves_alike("""
    np.reshape(m, (2, -1)), np.reshape(t, (-1, 2), order="F"), np.ravel(t, "F")
    np.ravel(s), np.reshape(e2, (0, 3))
    np.transpose(t), np.permute_dims(t, (1, -1, 0)), np.swapaxes(t, 0, -1), np.matrix_transpose(t)
    np.moveaxis(t, (0, 1), (-1, 0)), np.rollaxis(t, 2), np.rollaxis(t, 0, 3), np.rollaxis(t, -1, -2)
    np.expand_dims(v, (0, -1)), np.squeeze(m[None], 0), np.squeeze(row[None, :, None]), np.unstack(m, axis=1)
    np.flip(t), np.flip(m, -1), np.flip(s), np.fliplr(m), np.flipud(t), np.flipud(e)
    [np.rot90(m, turns) for turns in range(-1, 4)], np.rot90(t, 1, (2, 0))
    np.broadcast_to(row, m.shape), np.broadcast_arrays(v[:, None], row, s)
    np.broadcast_shapes(m.shape, (2, 1, 1))
    np.concatenate([i, f]), np.concat([m, k], axis=-1)
    np.concatenate([m, s], axis=None), np.concatenate([e2, m], 1)
    np.stack([v, w], -1), np.stack([s, s]), np.stack([i, j], dtype="f4")
    np.roll(v, 3), np.roll(m, (-9, 1), (0, 1)), np.roll(m, 5), np.roll(v, index), np.roll(e, 2)
    np.tile(v, 2), np.tile(m, (2, 1, 2)), np.tile(s, 3), np.tile(v, 0)
    np.repeat(v, 2), np.repeat(m, i, axis=0), np.repeat(m, [2, 0, 1, 1], -1), np.repeat(s, index)
    np.shape(m), np.ndim(t), np.size(t), np.size(t, 1)
    np.take(m, i), np.take(m, j, 0, mode="wrap"), np.take(m, j, -1, None, "clip")
    np.take(v, [-1, 0]), np.take(v, index)
    np.take_along_axis(m, np.argsort(m, 0), 0), np.take_along_axis(m, i[:, None] % 4, -1)
    np.take_along_axis(m, i, None)
    np.rot90(m)[0] = 1; np.flipud(m)[0, 0] = 2; np.rollaxis(m, 1)[1] *= 2; m
""")

test_errors = raises_alike("""
    np.reshape(m, (5, -1))
    np.squeeze(m, 0)
    np.concatenate([m, v])
    np.stack([v, row])
    np.broadcast_to(row, m.shape)[0] = 1; m
    np.repeat(v, j)
    np.take(v, i + 7)
    np.moveaxis(m, 2, 0)
    np.fliplr(v)
    np.rot90(m, 1, (0, -2))
    np.rollaxis(m, 0, 3)
""")
