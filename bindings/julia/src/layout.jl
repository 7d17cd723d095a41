"""
What [`params`](@ref) and [`@params`](@ref) return. It prints as a tree, with advice.

- `size`: the bytes that it takes, with the holes between parameters.
- `limit`: the bytes that it may take.
- `fits`: whether it is within the limit.
"""
struct Layout
    size::Int
    limit::Int
    fits::Bool
    text::String
end

Base.show(io::IO, ::MIME"text/plain", layout::Layout) = print(io, layout.text)
Base.print(io::IO, layout::Layout) = print(io, layout.text)
Base.show(io::IO, layout::Layout) = print(io, "Layout($(layout.size) of $(layout.limit) bytes)")

Base.@kwdef struct Options
    convert::Any = launch_conversion
    arch::Any = nothing
    ptx::Any = nothing
    limit::Union{Int,Nothing} = nothing
    depth::Union{Int,Nothing} = nothing
    min_size::Union{Int,Nothing} = nothing
    sort::Union{Symbol,String,Nothing} = nothing
    full_names::Bool = false
end

function command_words(options::Options)
    named = ["--depth" => options.depth, "--min-size" => options.min_size, "--sort" => options.sort]
    words = String["$option=$value" for (option, value) in named if !isnothing(value)]
    options.full_names ? [words; "--full-names"] : words
end

function ask(words::Vector{String}, input::Vector{UInt8}, notes::Vector{String})
    answer = read_json(IOBuffer(run_params([words; "--json"], input)))
    entry = first(isempty(answer["kernels"]) ? answer["types"] : answer["kernels"])
    text = join([rstrip(run_params(words, input)); "Note: " .* escape_controls.(notes)], '\n')
    Layout(entry["size"], entry["limit"], !entry["over"], text)
end

escape_controls(text::String) = replace(text, iscntrl => c -> escape_string(string(c)))

function ask(section::String, entry::Object, options::Options, notes::Vector{String})
    json = IOBuffer()
    isnothing(options.limit) || (entry["limit"] = options.limit)
    write_json(json, Object("schema" => 1, section => [entry]))
    ask(["--layout"; "-"; command_words(options)], take!(json), notes)
end

function kernel_layout(name::String, fields::Vector{Field{Shape}}, target::Object,
                       options::Options, notes::Vector{String})
    for field in fields
        note_culprits!(notes, field.name, field.shape)
    end
    kernel = merge(target, Object("name" => name, "params" => fields))
    ask("kernels", kernel, options, notes)
end

function type_layout(T, options::Options)
    known, notes = KnownShapes(), String[]
    shape = parameter_shape(T, known)
    # A kernel would get only a reference to a mutable struct, but its fields were asked for.
    if ismutabletype(T) && fieldcount(T) > 0 && !(T <: Union{DenseArray,Type})
        shape = shape_of(T, known)
        push!(notes, "$(nameof(T)) is mutable, so a kernel cannot take it.")
    end
    note_culprits!(notes, shape.kind == "pointer" ? "The type" : "", shape)
    ask("types", merge(target_of(options.arch, options.ptx), described(shape)), options, notes)
end

"""
    Culens.params(T::Type; options...)
    Culens.params(object; options...)
    Culens.params(text::AbstractString; options...)
    Culens.params(error::Exception; options...)

The [`Layout`](@ref) of a type, of an object as a launch would convert it, or of the kernel in
CUDA.jl's error "Kernel invocation uses too much parameter memory".

`text` is a type as Julia prints it, that error, or some of its lines. It is never evaluated.

# Options
- `convert`: turns an object into what the kernel gets. By default it is CUDA.jl's `cudaconvert`
  if that is loaded.
- `arch` (`"sm_60"`), `ptx` (`v"8.0"`), `limit` (bytes): what it is to fit.
- `depth`, `min_size`, `sort` (`:size` or `:offset`), `full_names`: how the tree is printed.
"""
params(subject; options...) = layout_of(subject, Options(; options...))

layout_of(T::Type, options::Options) = type_layout(T, options)
layout_of(object, options::Options) = type_layout(Core.Typeof(options.convert(object)), options)
