// Compiled for seeds: a host object with types, and with stubs as clang and nvcc name them.
namespace sea {
enum class Tide : char { low, high };
struct Base {
	double depth[2][3];
};
template <class T> struct Grid : virtual Base {
	T *cells;
	unsigned wet : 3, dry : 9;
	union {
		Tide tide;
		short level;
	};
};
} // namespace sea
struct Model : sea::Base {
	sea::Grid<float> grid;
	int (*rule)(int);
	int Model::*member;
	char names[5000];
};

static inline __attribute__((always_inline)) int twice(int n)
{
	return 2 * n;
}

void __device_stub__step(Model model, float dt) {}
template <class F> void each(int count, F body) {}
void __device_stub__Z4walkP5Modeli(Model *model, int steps) {}
void walk(Model *model, int steps)
{
	each(twice(steps), [=](int n) { model->names[n] = steps; });
}
