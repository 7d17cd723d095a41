"""Measures culens against its peers: python -m bench"""
