import jax
import jax.numpy as jnp
from markers import markers


@jax.jit
def step(weights, x):
    loss, gradient = jax.value_and_grad(lambda w: (jnp.tanh(x @ w) ** 2).mean())(weights)
    return weights - 0.1 * gradient, loss


with markers():
    assert jax.default_backend() == "gpu"
    weights, x = jax.random.normal(jax.random.key(0), (2, 128, 128))
    for _ in range(50):
        weights, loss = step(weights, x)
        print(float(loss).hex())
