"""
Shows what fills a CUDA kernel's parameter space, field by field, without launching it.

- [`Culens.params`](@ref): a type, an object, or the text of CUDA.jl's error.
- [`@params`](@ref): a call, as `@cuda` would pass it.
- [`Culens.watch`](@ref): a block of code that may raise that error.

In a process that culens traces:

- [`Culens.mark`](@ref): names a moment in the recording.
- [`Culens.report`](@ref): the findings so far.

It runs the `culens` command, and does not need CUDA.jl.
"""
module Culens

export @params
VERSION >= v"1.11" && eval(Expr(:public, :params, :watch, :Layout, :mark, :report, :Report,
                                :Finding, :Held, :Frame, :NotTraced))

# Everything here runs a few times, on types that it has never met: compiling is the whole cost.
Base.Experimental.@optlevel 0
Base.Experimental.@max_methods 1
@nospecialize

include("json.jl")
include("command.jl")
include("shapes.jl")
include("type_names.jl")
include("cuda.jl")
include("layout.jl")
include("overflow.jl")
include("calls.jl")
include("agent.jl")
include("html.jl")
include("report.jl")

__init__() = atexit(bid_farewell)

precompile(call_layout, (Any, Vector{Any}))
precompile(layout_of, (String, Options))

end
