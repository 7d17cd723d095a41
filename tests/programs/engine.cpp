// A small engine that runs operators, at once or on worker threads, and can profile them.
// It has one bug: the synchronous path never frees an operator's profile record.
#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

extern "C" {
#include "tests/programs/program.h"
}

namespace
{

using Clock = std::chrono::steady_clock;

struct Record {
	Clock::time_point start, end;
	size_t inputs;
	std::thread::id thread;
};

struct Operator {
	std::string name;
	std::vector<long> inputs;
	std::function<void(const Operator &, CUstream)> body;
	Record *record = nullptr; // Only while profiling.
};

// Keeps one total for each name, so its size does not depend on the length of the run.
class Profiler
{
      public:
	void begin(Operator &op)
	{
		op.record = new Record; // site: record
		op.record->inputs = op.inputs.size();
		op.record->thread = std::this_thread::get_id();
		op.record->start = Clock::now();
	}

	void end(const Operator &op)
	{
		std::lock_guard<std::mutex> guard(lock);
		Total &total = totals[op.name];

		op.record->end = Clock::now();
		total.time += op.record->end - op.record->start;
		total.count++;
	}

	long count() const
	{
		long sum = 0;

		for (const auto &[name, total] : totals)
			sum += total.count;
		return sum;
	}

      private:
	struct Total {
		Clock::duration time;
		long count;
	};

	std::mutex lock;
	std::map<std::string, Total> totals;
};

class Stream
{
      public:
	Stream()
	{
		OK(cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING));
	}

	Stream(const Stream &) = delete;

	~Stream()
	{
		OK(cuStreamSynchronize(handle));
		OK(cuStreamDestroy_v2(handle));
	}

	CUstream handle;
};

void execute(Operator &op, const Stream &stream, Profiler *profiler)
{
	if (profiler)
		profiler->begin(op);
	op.body(op, stream.handle);
	if (profiler)
		profiler->end(op);
}

class Engine
{
      public:
	virtual ~Engine() = default;
	virtual void push(Operator op) = 0;
};

class SyncEngine : public Engine
{
      public:
	explicit SyncEngine(Profiler *observer) : profiler(observer)
	{
	}

	void push(Operator op) override
	{
		execute(op, stream, profiler);
	}

      private:
	Profiler *profiler;
	Stream stream;
};

// The pool bounds the queue: push waits until an operator is idle.
class ThreadedEngine : public Engine
{
      public:
	ThreadedEngine(Profiler *observer, CUcontext context) : profiler(observer)
	{
		for (Operator &op : pool)
			idle.push_back(&op);
		for (std::thread &worker : workers)
			worker = std::thread(&ThreadedEngine::work, this, context);
	}

	~ThreadedEngine() override
	{
		{
			std::lock_guard<std::mutex> guard(lock);

			closing = true;
		}
		has_work.notify_all();
		for (std::thread &worker : workers)
			worker.join();
	}

	void push(Operator op) override
	{
		std::unique_lock<std::mutex> guard(lock);

		has_room.wait(guard, [this] { return !idle.empty(); });
		*idle.back() = std::move(op);
		queue.push_back(idle.back());
		idle.pop_back();
		has_work.notify_one();
	}

      private:
	// Null once the engine is closing and the queue is empty.
	Operator *take()
	{
		std::unique_lock<std::mutex> guard(lock);

		has_work.wait(guard, [this] { return closing || !queue.empty(); });
		if (queue.empty())
			return nullptr;
		Operator *op = queue.front();
		queue.pop_front();
		return op;
	}

	void recycle(Operator *op)
	{
		delete op->record;
		*op = Operator();

		std::lock_guard<std::mutex> guard(lock);
		idle.push_back(op);
		has_room.notify_one();
	}

	void work(CUcontext context)
	{
		OK(cuCtxSetCurrent(context));
		Stream stream;

		while (Operator *op = take()) {
			execute(*op, stream, profiler);
			recycle(op);
		}
	}

	Profiler *profiler;
	std::array<Operator, 64> pool;
	std::array<std::thread, 3> workers;
	std::mutex lock;
	std::condition_variable has_work, has_room;
	std::vector<Operator *> idle;
	std::deque<Operator *> queue;
	bool closing = false;
};

Operator make_operator(long number, CUfunction kernel)
{
	static const std::array<const char *, 4> names = {
		"convolution_forward", "batch_normalisation", "rectified_linear_unit",
		"fully_connected_layer"};
	std::array<long, 3> shape = {1 + number % 8, 16, 16};
	Operator op;

	op.name = names[number % names.size()];
	op.inputs.assign(1 + number % 3, number);
	op.body = [kernel, shape](const Operator &self, CUstream stream) {
		std::vector<long> extents(shape.begin(), shape.end());
		long blocks = std::accumulate(extents.begin(), extents.end(), 0L);

		OK(cuLaunchKernel(kernel, blocks, self.inputs.size(), 1, 32, 1, 1, 0, stream,
				  nullptr, nullptr));
	};
	return op;
}

} // namespace

int main(int count, char **words)
{
	std::string mode = count == 4 ? words[1] : "", profiling = count == 4 ? words[2] : "";

	if ((mode != "sync" && mode != "threaded") ||
	    (profiling != "plain" && profiling != "profile")) {
		fputs("usage: engine sync|threaded plain|profile OPERATORS\n", stderr);
		return 98;
	}

	long operators = strtol(words[3], nullptr, 10);
	CUcontext context = start_cuda();
	Profiler profiler, *observer = profiling == "profile" ? &profiler : nullptr;
	std::unique_ptr<Engine> engine;
	CUfunction kernel;
	CUmodule module;

	OK(cuModuleLoadData(&module, PTX));
	OK(cuModuleGetFunction(&kernel, module, "empty"));
	if (mode == "sync")
		engine = std::make_unique<SyncEngine>(observer);
	else
		engine = std::make_unique<ThreadedEngine>(observer, context);
	for (long i = 0; i < operators; i++)
		engine->push(make_operator(i, kernel));
	engine.reset();
	OK(cuModuleUnload(module));
	OK(cuDevicePrimaryCtxRelease_v2(0));
	printf("%ld operators, %ld profiled\n", operators, profiler.count());
	return 0;
}
