# The findings so far, asked for from inside a traced program.

const HOW_TO_START =
    "culens does not trace this process, and cannot attach to one that started without it. " *
    "Start it with `culens run -- julia ...`, which follows Pluto's workers too, " *
    "or after `eval \"\$(culens env -o DIR)\"`."

"Thrown where the findings of a process that culens does not trace are asked for."
struct NotTraced <: Exception end
Base.showerror(io::IO, ::NotTraced) = print(io, HOW_TO_START)

"A place in a stack: `func`, `file` and `line`. What is not known is `nothing`."
struct Frame
    func::Union{String,Nothing}
    file::Union{String,Nothing}
    line::Union{Int,Nothing}
end

"""
One finding: `rule`, `severity` (`"error"`, `"warning"` or `"note"`), `message`, `advice`, `count`,
`bytes`, `uncertain`, and `stack`, from the user's own frame outwards. `json` has the members that
only some rules have.
"""
struct Finding
    rule::String
    severity::String
    message::String
    advice::Union{String,Nothing}
    count::Int
    bytes::Union{Int,Float64}
    stack::Vector{Frame}
    library_stack::Vector{Frame}
    uncertain::Bool
    text::String
    json::Object
end

"""
What one place has acquired since a mark, and still holds: `kind`, `call`, `count`, `bytes` and
`stack`. `cache` is true where a library keeps it for reuse.
"""
struct Held
    kind::String
    call::Union{String,Nothing}
    count::Int
    bytes::Int
    cache::Bool
    stack::Vector{Frame}
    text::String
end

"""
What [`report`](@ref) returns: a collection of [`Finding`](@ref)s, worst first. It has `traced`,
`findings`, `held`, `json` and `text`.

If `traced` is false, it prints how to trace the program, and all that would tell of findings throws
[`NotTraced`](@ref). So a check for them cannot pass merely because nothing was watching.
"""
struct Report
    text::String
    answer::Union{Object,Nothing}
end

value_in(told::Object, name::String, default) = something(get(told, name, nothing), Some(default))

frames_of(told::Object, name::String) =
    Frame[Frame((value_in(x, key, nothing) for key in ("function", "file", "line"))...)
          for x in value_in(told, name, [])]

Finding(told::Object) = Finding(
    told["rule"], told["severity"], told["message"], value_in(told, "advice", nothing),
    value_in(told, "count", 0), value_in(told, "bytes", 0), frames_of(told, "stack"),
    frames_of(told, "library_stack"), value_in(told, "uncertain", false), rstrip(told["text"]), told)

Held(told::Object) = Held(
    told["kind"], value_in(told, "call", nothing), told["count"], told["bytes"],
    value_in(told, "cache", false), frames_of(told, "stack"), rstrip(told["text"]))

answer_of(report::Report) = @something getfield(report, :answer) throw(NotTraced())

function Base.getproperty(report::Report, name::Symbol)
    name == :traced && return !isnothing(getfield(report, :answer))
    name == :json && return answer_of(report)
    name == :findings && return Finding[Finding(x) for x in answer_of(report)["findings"]]
    name == :held && return Held[Held(x) for x in value_in(answer_of(report), "held", [])]
    getfield(report, name)
end

Base.propertynames(::Report) = (:traced, :findings, :held, :json, :text)
Base.eltype(::Type{Report}) = Finding
Base.length(report::Report) = length(answer_of(report)["findings"])
Base.lastindex(report::Report) = length(report)
Base.getindex(report::Report, i::Integer) = Finding(answer_of(report)["findings"][i])
Base.iterate(report::Report, i::Int = 1) = i > length(report) ? nothing : (report[i], i + 1)

const Printable = Union{Report,Finding,Held}

Base.print(io::IO, told::Printable) = print(io, told.text)
Base.show(io::IO, ::MIME"text/plain", told::Printable) = print(io, told.text)
Base.show(io::IO, ::MIME"text/html", told::Printable) = write_html(io, told.text)
Base.show(io::IO, finding::Finding) = print(io, "Finding($(finding.rule): $(finding.message))")
Base.show(io::IO, held::Held) = print(io, "Held($(held.count) of $(held.kind), $(held.bytes) B)")

function Base.show(io::IO, report::Report)
    report.traced || return print(io, "Report(not traced)")
    print(io, "Report(", length(report), length(report) == 1 ? " finding)" : " findings)")
end

"""
    Culens.report(; since = nothing, all = false)

The [`Report`](@ref) of the run so far. `all` adds the notes.

With `since`, the name of a [`mark`](@ref) that this process has made, it has the failures since
then, and in `held` what has been acquired since then and is still live.

An unknown mark is an error, and so is a process under `culens trace`, which keeps no findings.
"""
function report(; since = nothing, all::Bool = false)
    answer = ask_agent(isnothing(since) ? nothing : String(string(since)), all)
    Report(isnothing(answer) ? HOW_TO_START : rstrip(answer["text"]), answer)
end
