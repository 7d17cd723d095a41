# A kernel's parameters, from a call as `@cuda` takes it.

const IGNORED_KEYWORDS = (
    :always_inline, :backend, :blocks, :blocks_per_sm, :clustersize, :cooperative, :dependent,
    :dynamic, :fastmath, :kernel, :launch, :maxregs, :maxthreads, :minthreads, :name, :shmem,
    :stream, :threads,
)

"The names in the method that would run. Where it has none, an argument is named by its place."
function argument_names(f, types::Vector{Any})
    labels = ["[$i]" for i in eachindex(types)]
    candidates = methods(f, types)
    length(candidates) == 1 || return labels
    method = only(candidates)
    declared = string.(Base.method_argnames(method)[2:end])
    for i in eachindex(labels)
        name = declared[min(i, end)]
        (isempty(name) || startswith(name, '#')) && continue
        is_spread = method.isva && i >= length(declared)
        labels[i] = is_spread ? "$name[$(i - length(declared) + 1)]" : name
    end
    labels
end

function call_layout(f, arguments::Vector{Any}; keywords...)
    options, known = Options(; keywords...), KnownShapes()
    callee = options.convert(f)
    types = Any[Core.Typeof(options.convert(argument)) for argument in arguments]
    name = string(callee isa Union{Function,Type} ? nameof(callee) : nameof(typeof(callee)))
    # The function is a parameter too: a closure has its captures, and a plain one has no size.
    labels = [callee isa Function ? "(captures)" : "(self)"; argument_names(callee, types)]
    fields = Field{Shape}[Field{Shape}(label, nothing, parameter_shape(T, known))
                          for (label, T) in zip(labels, Any[Core.Typeof(callee); types])]
    filter!(field -> field.shape.size > 0, fields)
    state = kernel_state(known)
    isnothing(state) || pushfirst!(fields, state)
    kernel_layout(name, fields, target_of(options.arch, options.ptx), options, String[])
end

"Of `name=value`, or of `name` alone. `nothing` for one that has no bearing on the parameters."
function keyword_argument(word)
    name, value = Meta.isexpr(word, :(=), 2) ? word.args : (word, word)
    name in IGNORED_KEYWORDS && return nothing
    name === :cap && (name = :arch)
    name in fieldnames(Options) || throw(ArgumentError("@params has no option `$name`"))
    Expr(:kw, name, esc(value))
end

function is_cuda_macro(x)
    Meta.isexpr(x, :macrocall) || return false
    name = Meta.isexpr(x.args[1], :.) ? x.args[1].args[2].value : x.args[1]
    name === Symbol("@cuda")
end

"""
    @params [options...] kernel(arguments...)
    @params [options...] @cuda [keywords...] kernel(arguments...)

The [`Layout`](@ref) of the parameters that `@cuda` would pass. It converts the function and the
arguments as a launch does, and neither compiles nor launches the kernel.

The options are those of [`Culens.params`](@ref). Of `@cuda`'s keywords, `cap`, `arch` and `ptx`
set the target, and the others are ignored and not evaluated.
"""
macro params(words...)
    words = collect(Any, words)
    !isempty(words) && is_cuda_macro(words[end]) && append!(words, pop!(words).args[3:end])
    !isempty(words) && Meta.isexpr(words[end], :call) ||
        throw(ArgumentError("@params takes a call, as in `@params kernel(a, b)`"))
    f, arguments... = pop!(words).args
    any(x -> Meta.isexpr(x, (:kw, :parameters)), arguments) &&
        throw(ArgumentError("a kernel takes no keyword arguments"))
    keywords = filter(!isnothing, map(keyword_argument, words))
    :(call_layout($(esc(f)), $(esc(:($Any[$(arguments...)]))); $(keywords...)))
end
