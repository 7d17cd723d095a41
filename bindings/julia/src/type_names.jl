# Reads back a type as Julia prints it. Nothing is evaluated: names are looked up, types are
# applied to their parameters, and no function or constructor is called.

const MAX_TUPLE_LENGTH = 1 << 20

"Type variables, and the names that have been looked up."
const Scope = Dict{Symbol,Any}

unreadable(what, reason::String) = throw(ArgumentError("`$(brief(string(what)))` $reason"))

"How deep the parser may recurse: a level for each bracket, and for each operator of a chain."
function nesting(text::AbstractString)
    brackets = operators = deepest = 0
    for c in text
        brackets += (c in "{([") - (c in "})]")
        operators = c in "{([,])}" ? 0 : operators + !Base.is_id_char(c)
        deepest = max(deepest, brackets, operators)
    end
    deepest
end

function parse_type(text::AbstractString)
    nesting(text) > MAX_DEPTH && unreadable(text, "is nested past the limit of $MAX_DEPTH levels")
    occursin('…', text) && unreadable(text, "was cut short where it was printed")
    expression = Meta.parse(text; raise = false)
    Meta.isexpr(expression, (:error, :incomplete)) && unreadable(text, "is not a whole type")
    T = try
        value_of(expression, Scope())
    catch failure
        failure isa Union{TypeError,MethodError,ErrorException} || rethrow()
        unreadable(text, "is not a type: " * brief(first(split(sprint(showerror, failure), '\n'))))
    end
    T isa Type ? T : unreadable(text, "is not a type")
end

struct Unbound end

bound_value(m::Module, name::Symbol) =
    !Base.isdeprecated(m, name) && isdefined(m, name) && isconst(m, name) ? getglobal(m, name) :
    Unbound()

"The value of a constant, even one that was defined after this task began; or `Unbound()`."
constant(m::Module, name::Symbol) = Base.invokelatest(bound_value, m, name)

function add_modules!(modules::Vector{Module}, m::Module)
    m in modules && return modules
    push!(modules, m)
    for name in names(m; all = true)
        child = constant(m, name)
        child isa Module && parentmodule(child) === m && add_modules!(modules, child)
    end
    modules
end

"""
A type is printed with the short names that its session's Main had, and with packages that Main
never imported. So a name is sought in Main, among the loaded packages, and then inside them.
"""
function look_up(name::Symbol)
    in_main = constant(Main, name)
    in_main isa Unbound || return in_main
    packages = Base.loaded_modules_array()
    for m in packages
        nameof(m) === name && return m
    end
    owners = IdDict{Any,Module}()
    # No kernel takes this package's own types, whose names are common ones.
    for m in foldl(add_modules!, filter(!=(Culens), packages); init = Module[])
        value = constant(m, name)
        value isa Union{Type,Function,Module,Enum} && get!(owners, value, m)
    end
    isempty(owners) && unreadable(name, "is not defined in any module that is loaded")
    length(owners) == 1 && return only(keys(owners))
    unreadable(name, "could be " * join(sort!(["$m.$name" for m in values(owners)]), " or "))
end

function member(m, name)
    found = m isa Module && name isa Symbol ? constant(m, name) : Unbound()
    found isa Unbound ? unreadable("$m.$name", "is not defined") : found
end

"Julia keeps a word for each element of a tuple type, so a huge count would exhaust the memory."
function check_counts(T, parameters::Vector{Any})
    is_huge(x) = x isa Int && x > MAX_TUPLE_LENGTH
    any(is_huge, parameters) || return
    trial(count) = Core.apply_type(T, Any[is_huge(x) ? count : x for x in parameters]...)
    footprint(U) = isconcretetype(U) ? (Core.sizeof(U), fieldcount(U)) : nothing
    if T === Vararg || T === NTuple || footprint(trial(1)) != footprint(trial(64))
        throw(ArgumentError("a tuple has more than the limit of $MAX_TUPLE_LENGTH elements"))
    end
end

"As in `Vector{<:Real}`."
is_anonymous(x) = Meta.isexpr(x, (:<:, :>:), 1)

function applied(T, arguments::Vector{Any}, scope::Scope)
    T isa Union{Type,typeof(Vararg)} || unreadable(T, "is not a type")
    parameters = Any[is_anonymous(x) ? type_variable(x, scope) : value_of(x, scope)
                     for x in arguments]
    check_counts(T, parameters)
    result = Core.apply_type(T, parameters...)
    for i in reverse(eachindex(arguments))
        is_anonymous(arguments[i]) && (result = UnionAll(parameters[i], result))
    end
    result
end

function type_variable(x, scope::Scope)
    x isa Symbol && return TypeVar(x)
    if Meta.isexpr(x, :comparison, 5)
        return TypeVar(x.args[3], value_of(x.args[1], scope), value_of(x.args[5], scope))
    end
    Meta.isexpr(x, (:<:, :>:)) || unreadable(x, "is not a type variable")
    name, bound = length(x.args) == 2 ? x.args[1] : :_, value_of(x.args[end], scope)
    x.head === :<: ? TypeVar(name, bound) : TypeVar(name, bound, Any)
end

function quantified(body, bounds::Vector{Any}, scope::Scope)
    isempty(bounds) && return value_of(body, scope)
    variable = type_variable(bounds[1], scope)
    inner = merge(scope, Scope(variable.name => variable))
    UnionAll(variable, quantified(body, bounds[2:end], inner))
end

"`@NamedTuple{a::Int, b}`, or `Base.@Kwargs{a::Int}`."
function macro_type(x::Expr, scope::Scope)
    name = Meta.isexpr(x.args[1], :.) ? x.args[1].args[2].value : x.args[1]
    name in (Symbol("@NamedTuple"), Symbol("@Kwargs")) && Meta.isexpr(x.args[end], :braces) ||
        unreadable(x, "is not part of a type")
    entries = Any[Meta.isexpr(y, :(::), 2) ? y.args : Any[y, :Any] for y in x.args[end].args]
    keys = Tuple(entry[1] for entry in entries)
    T = NamedTuple{keys,Tuple{Any[value_of(entry[2], scope) for entry in entries]...}}
    name === Symbol("@Kwargs") ? Base.promote_op(pairs, T) : T
end

"A value among a type's parameters is printed as `T(fields...)`, whatever its constructors take."
function instance(T, values::Vector{Any})
    # As in `Base.OneTo(3)`, parameters that are the types of fields may be left out.
    while T isa UnionAll
        place = findfirst(==(T.var), collect(Any, Base.unwrap_unionall(T).types))
        place in eachindex(values) || break
        T = T{typeof(values[place])}
    end
    T isa DataType && isbitstype(T) && isstructtype(T) && fieldcount(T) == length(values) &&
        all(map(isa, values, fieldtypes(T))) || unreadable(T, "is not built of the values given")
    ccall(:jl_new_structv, Any, (Any, Ptr{Any}, UInt32), T, values, length(values))
end

function called(x::Expr, scope::Scope)
    callee, values = x.args[1], Any[value_of(y, scope) for y in x.args[2:end]]
    if callee === :typeof && length(values) == 1
        typeof(values[1])
    elseif callee === :(:) && 2 <= length(values) <= 3 && all(y -> y isa Int, values)
        (:)(values...)
    elseif callee === :Symbol && length(values) == 1 && values[1] isa String
        Symbol(values[1])
    else
        T = value_of(callee, scope)
        T isa Type ? instance(T, values) : unreadable(x, "is a call, which is never run")
    end
end

function tuple_of(arguments::Vector{Any}, scope::Scope)
    is_named = !isempty(arguments) && all(x -> Meta.isexpr(x, :(=), 2), arguments)
    is_named || return Tuple(Any[value_of(x, scope) for x in arguments])
    NamedTuple(x.args[1] => value_of(x.args[2], scope) for x in arguments)
end

function value_of(x, scope::Scope)
    x isa Symbol && return get!(() -> look_up(x), scope, x)
    x isa QuoteNode && return x.value
    x isa Expr || return x
    x.head === :tuple && return tuple_of(x.args, scope)
    x.head === :call && return called(x, scope)
    x.head === :macrocall && return macro_type(x, scope)
    x.head === :where && return quantified(x.args[1], x.args[2:end], scope)
    x.head === :curly && return applied(value_of(x.args[1], scope), x.args[2:end], scope)
    Meta.isexpr(x, :., 2) && x.args[2] isa QuoteNode || unreadable(x, "is not part of a type")
    member(value_of(x.args[1], scope), x.args[2].value)
end
