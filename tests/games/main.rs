//! Tests of every game's rules, through the public interface of `redeal::games`.

mod baccarat;
mod blackjack;
mod every_game;
mod fixture;
mod holdem;
mod house;
mod properties;
mod roulette;
mod seed;
mod strategy;
mod strength;
mod wire;
